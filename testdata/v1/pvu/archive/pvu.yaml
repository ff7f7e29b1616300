format_version: 1
seed: 7
train_ratio: 0.7
val_ratio: 0
rehearsal: false
walk_forward: 2
consistency_check: false
turning_points:
  order: 2
  min_prominence: 0.02
  tolerance: 3
statistics:
  alpha: 0.01
  dm_horizon: 1
  win_share: 0
  bootstrap_draws: 2000
