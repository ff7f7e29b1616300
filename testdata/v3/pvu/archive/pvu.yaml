format_version: 1
seed: 42
train_ratio: 0.7
val_ratio: 0
rehearsal: false
walk_forward: 0
consistency_check: false
turning_points:
  order: 2
  min_prominence: 0.02
  tolerance: 3
statistics:
  alpha: 0.05
  dm_horizon: 1
  win_share: 0
  bootstrap_draws: 2000
