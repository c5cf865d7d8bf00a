# For a dark terminal, after the palette of Okabe and Ito: right is blue and wrong is orange.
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
labels: ["117", "214", "36", "227", "175", "33", "166", "252"]
