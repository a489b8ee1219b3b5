# A random row, then repeatedly the row that is farthest from those already chosen.
target: kbench.initializers.strategies.maxmin
