# k different rows.
target: kbench.initializers.strategies.random_rows
