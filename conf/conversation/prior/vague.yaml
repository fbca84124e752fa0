# Lets the data speak. On real meetings the regimes then drift from their meaning: use it to test sensitivity.
defaults: [default, _self_]
floor_weight: 2
gaze_weight: 2
speech_weight: 2
spread_scale: 4
yaw_gain_sd: 0.2
yaw_mean_sd_deg: 10
side_sd_deg: 20
yaw_weight: 4
head_lag_sd: 0.25
hold_weight: 2
