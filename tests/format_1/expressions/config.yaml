input: /study/landmarks
features:
  _target_: shigusa.features.expression.settings.ExpressionFeatures
  representation: lfm
  window_s: 0.3333333333333333
  smoothing_s: 0.08
  frontalization: null
  max_gap_s: 0.2
  max_turn_deg: 30.0
  max_rotation_deg: 15.0
  max_shift: 0.25
  outlier_iqr: 1.5
  top_share: 0.25
  bottom_share: 0.4
  variance: 0.95
  max_components: 3
  windows_per_component: 8
  min_confidence: 0.75
  face_id: null
  frame_rate: null
  following:
    _target_: shigusa.features.video.settings.Following
    face: null
    smallest_face: 0.06
    min_score: -0.2
    drop_covered: true
    predictor: null
model:
  _target_: shigusa.models.mixture.model.Mixture
  shadow: null
prior:
  _target_: shigusa.models.mixture.priors.NormalInverseWishart
  clusters: 5
  alpha: 0.1
  centre: 0.0
  beta: 1.0
  extra_dof: 2.0
  psi: 1.0
sampler:
  _target_: shigusa.inference.mixture.settings.Sampler
  scans: null
  focused: 5
  antithetic: true
  split_merge: true
  sign_axis: null
  sign_flip: true
  vectorised: 1
  kmeans_start: true
mcmc:
  _target_: shigusa.inference.settings.Mcmc
  chains: 2
  warmup: 50
  draws: 20
  thin: 1
  checkpoint_s: 2.0
seed: 0
report:
  _target_: shigusa.experiments.reports.expressions.ExpressionReport
  faces: true
  exemplars: 3
  movies: false
