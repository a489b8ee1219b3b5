# @package _global_
# How many restarts are worth their time, and does the init matter?
k: 8
n_init: 1..49
init: [k-means++, random]
