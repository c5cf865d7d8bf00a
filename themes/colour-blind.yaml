# For a dark terminal, after the palette of Okabe and Ito: right is blue and wrong is orange.
# Labels keep clear of the colours that carry a meaning.
text: ""
faint: "246"
border: "240"
focus: "255"
title: bold
selection: on 237
key: 255 bold
good: "75"
bad: "208"
caution: "227"
human: "175"
bar: "250"
mention: 231 bold
labels: ["153", "36", "223", "141", "148", "33", "180", "252"]
