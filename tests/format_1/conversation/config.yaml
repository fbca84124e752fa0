input: /study/meeting/meeting.yaml
meeting:
  people:
  - Aoi
  - Ben
  - Chiara
  - Dev
  speech: /study/meeting/speech.rttm
  heads: /study/meeting/heads.csv
  labels:
    gaze: /study/meeting/gaze.csv
    addressees: /study/meeting/addressees.csv
features:
  _target_: shigusa.features.meeting.settings.MeetingFeatures
  heads:
    _target_: shigusa.features.heads.settings.HeadTracking
    tracker: keyframes
    field_of_view_deg: 40.0
    smallest_face: 0.06
    predictor: null
    particles: 2000
    seed: 0
  speech:
    _target_: shigusa.features.speech.settings.SpeechDetection
    attribution: auto
    threshold: 0.5
    min_pause_s: 0.3
    min_turn_s: 0.15
    overlap_margin_db: 4.0
model:
  _target_: shigusa.models.conversation.settings.Model
  step_s: 0.5
  directed_dyads: true
  speech_memory: true
  head_turns: true
prior:
  _target_: shigusa.models.conversation.priors.Prior
  typical: ami
  floor_weight: 1000.0
  gaze_weight: 1000.0
  speech_weight: 1000.0
  away_bias_limit: 1.0
  dwell_scale: 1.0
  yaw_layout: auto
  yaw_gain: 0.65
  yaw_gain_sd: 0.05
  yaw_mean_sd_deg: 3.0
  yaw_mean_df: null
  yaw_sd_deg: 7.0
  head_lag_s: 0.4
  head_lag_sd: 0.01
  yaw_weight: 30.0
  head_hold_s: 3.5
  hold_weight: 3000.0
  sites: {}
sampler:
  _target_: shigusa.inference.conversation.settings.Sampler
  blocked: true
  joint: true
  collapsed: true
  sweeps: 3
mcmc:
  _target_: shigusa.inference.settings.Mcmc
  chains: 2
  warmup: 50
  draws: 20
  thin: 1
  checkpoint_s: 2.0
seed: 0
report:
  _target_: shigusa.experiments.reports.conversation.ConversationReport
  video: false
