# The default settings. Any key may be left out.
seed: 42
train_ratio: 0.7
walk_forward: 0
turning_points:
  order: 2
  min_prominence: 0.02
  tolerance: 3
statistics:
  alpha: 0.05
  dm_horizon: 1
