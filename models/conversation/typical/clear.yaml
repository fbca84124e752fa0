# An idealised conversation in which roles are easy to read: long floors, and gaze and speech that follow them.
# `simulate_meeting` draws from it. The first pattern that matches a question gives its value.
directed: &clear
  floor_change: {divergence: 8, "*": 20}  # mean seconds between changes
  floor_next: {"*: divergence": 0.15, "*: same speaker": 0.15, "*": 0.5}  # probabilities
  gaze_change:
    audience at centre: 15
    addressee at speaker: 15
    speaker at addressee: 20
    member at member: 15
    centre at away: 2.5
    side at speaker: 1.5
    side at addressee: 2.5
    side at member: 2
    side at away: 2.5
    idle at away: 15
    "*": 1
  gaze_next: {"idle*": 0.8, "centre*": 0.5, "side*: away": 0.5, "side*: speaker": 0.4, "*: away": 0.3, "*": 0.92}
  speech_change:
    centre starts: 0.4
    centre stops: 8
    speaker starts: 0.4
    speaker stops: 8
    member starts: 2
    member stops: 2
    addressee starts: 6
    "* starts": 60
    "* stops": 0.5
  speech_share: {centre: 0.9, speaker: 0.9, member: 0.5, addressee: 0.1, "*": 0.02}
undirected: *clear
two people: *clear
traits:
  spread: {"*": 0.2}
