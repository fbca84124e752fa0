defaults: [/following@following, _self_]

_target_: shigusa.features.expression.settings.ExpressionFeatures
representation: ${default:}  # lfm, or landmarks for the paper's baseline
pool: ${default:}  # cluster the directions of all moving windows; false fits the paper's four strata apart
noise_floor: ${default:}  # multiplies each recording's floor, above which a window is moving
window_s: ${default:}  # length of a window
smoothing_s: ${default:}  # landmarks are averaged over this long at each end of a window
frontalization: ${default:}  # a .npy file of weights; null takes the package's own
max_gap_s: ${default:}  # frames further apart leave a gap
max_turn_deg: ${default:}  # yaw or pitch past this is a turned head
max_rotation_deg: ${default:}  # more rotation within a window is a moving head
max_shift: ${default:}  # so is more travel, in face widths
outlier_iqr: ${default:}  # strong is above Q3 + this many interquartile ranges of FEM
top_share: ${default:}  # share of windows in strong and medium
bottom_share: ${default:}  # share of windows in weak2
variance: ${default:}  # PCA keeps this share
max_components: ${default:}  # in at most this many components
windows_per_component: ${default:}  # and at most one for this many windows
min_confidence: ${default:}  # rows of a landmark file below this are a lost face
face_id: ${default:}  # which face of an OpenFace file; null takes the one seen most
frame_rate: ${default:}  # time the rows of CSV files by frame number at this rate
own_times: ${default:}  # use frame_rate only for files whose own times are missing or impossible
