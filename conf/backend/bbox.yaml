# Moves each center to the midpoint of its cluster's bounding box.
target: kbench.implementations.bbox.fit
options:
  min_offset: null  # if set, stop when no center moved farther than this, instead of by tol
boxes: true
