text: ""
faint: "242"
border: "249"
focus: "25"
title: bold
selection: on 254
key: 25 bold
good: "28"
bad: "160"
caution: "130"
human: "127"
bar: "32"
mention: 16 bold
labels: ["25", "166", "29", "91", "94", "30", "162", "61"]
