# An idealised conversation in which roles are easy to read: long floors, and gaze and speech that follow them.
# `simulate_meeting` draws from it. The first pattern that matches a question gives its value.
directed: &clear
  floor_change: {divergence: 8, "*": 15}  # mean seconds between changes
  floor_next: {"*: divergence": 0.15, "*: same speaker": 0.15, "*": 0.5}  # probabilities
  gaze_change:
    audience at centre: 12
    addressee at speaker: 12
    speaker at addressee: 12
    member at member: 12
    centre at audience: 2
    side at speaker: 4
    side at addressee: 3
    side at member: 3
    idle at away: 10
    "*": 1
  gaze_next: {"idle*": 0.8, "*: away": 0.4, "side*: speaker": 0.6, "*": 0.9}
  speech_change:
    centre starts: 0.4
    centre stops: 8
    speaker starts: 0.4
    speaker stops: 8
    member starts: 2
    member stops: 2
    addressee starts: 8
    "* starts": 60
    "* stops": 0.5
  speech_share: {centre: 0.9, speaker: 0.9, member: 0.5, addressee: 0.1, "*": 0.02}
undirected: *clear
