# @package _global_
# Which k fits the data?
k: 1..49
