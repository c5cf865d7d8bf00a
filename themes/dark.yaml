# A style is any of: a colour, `on` and a colour for the background, bold, dim, italic, underlined,
# reversed. A colour is a name, a number from 0 to 255, or "#rrggbb".
text: ""
faint: "245"
border: "240"
focus: "75"
title: bold
selection: on 237
key: 75 bold
good: "114"
bad: "203"
caution: "221"
human: "213"
bar: "75"
mention: 231 bold
labels: ["117", "216", "151", "183", "186", "80", "218", "147"]
