# No colour at all. This is the theme when NO_COLOR is set.
text: ""
faint: dim
border: dim
focus: bold
title: bold
selection: bold
key: bold
good: ""
bad: bold
caution: bold
human: ""
bar: ""
mention: underlined
labels: [""]
