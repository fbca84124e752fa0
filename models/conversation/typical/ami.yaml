# Mean seconds between changes (`_change`) and probabilities, written by benchmarks/fit_conversation_prior.py from
# seven meetings of the AMI corpus (manual annotations 1.6.2; Carletta et al. 2005; CC BY 4.0).
directed:
  floor_change:
    convergence: 7.11
    divergence: 5.71
    dyad: 2.45
  floor_next:
    'convergence, new speaker: to all': 0.518
    'convergence, new speaker: to last speaker': 0.826
    'convergence: divergence': 0.117
    'convergence: same speaker': 0.0654
    'divergence, new speaker: to all': 0.52
    'dyad, new speaker: to all': 0.373
    'dyad, new speaker: to last speaker': 0.484
    'dyad, reply: to all': 0.297
    'dyad, reply: to last speaker': 0.954
    'dyad, same speaker: to all': 0.802
    'dyad: divergence': 0.12
    'dyad: reply': 0.694
    'dyad: same speaker': 0.178
  gaze_change:
    addressee at away: 5.47
    addressee at side: 1.04
    addressee at speaker: 2.58
    audience at audience: 1.15
    audience at away: 5.47
    audience at centre: 2.8
    centre at audience: 1.39
    centre at away: 3.54
    idle at away: 11.7
    idle at idle: 1.9
    side at addressee: 1.52
    side at away: 4.88
    side at side: 1.19
    side at speaker: 2.29
    speaker at addressee: 3.06
    speaker at away: 4.0
    speaker at side: 0.894
  gaze_next:
    'addressee from away: speaker': 0.733
    'addressee from person: away': 0.659
    'addressee from person: speaker': 0.797
    'audience from away: centre': 0.768
    'audience from person: away': 0.68
    'audience from person: centre': 0.798
    'centre from person: away': 0.515
    'idle from person: away': 0.691
    'side from away: addressee': 0.747
    'side from away: speaker': 0.63
    'side from person: addressee': 0.754
    'side from person: away': 0.63
    'side from person: speaker': 0.739
    'speaker from away: addressee': 0.705
    'speaker from person: addressee': 0.758
    'speaker from person: away': 0.672
  speech_change:
    addressee starts: 22.1
    addressee stops: 0.353
    audience starts: 46.5
    audience stops: 0.357
    centre starts: 0.483
    centre stops: 18.6
    idle starts: 10300.0
    idle stops: 0.0947
    side starts: 61.7
    side stops: 0.365
    speaker starts: 0.525
    speaker stops: 14.2
  speech_share:
    addressee: 0.139
    audience: 0.0152
    centre: 0.97
    idle: 0.00101
    side: 0.0267
    speaker: 0.95
undirected:
  floor_change:
    convergence: 6.63
    divergence: 4.12
    dyad: 4.97
  floor_next:
    'convergence, dyad: overlapping': 0.823
    'convergence: convergence': 0.437
    'convergence: divergence': 0.414
    'divergence: convergence': 0.381
    'dyad, convergence: overlapping': 0.847
    'dyad, dyad: overlapping': 0.911
    'dyad: convergence': 0.625
    'dyad: divergence': 0.363
  gaze_change:
    audience at audience: 1.27
    audience at away: 5.45
    audience at centre: 2.61
    centre at audience: 1.18
    centre at away: 3.59
    idle at away: 9.2
    idle at idle: 2.11
    member at away: 4.66
    member at member: 2.79
    member at side: 0.929
    side at away: 4.29
    side at member: 1.86
    side at side: 1.28
  gaze_next:
    'audience from away: centre': 0.724
    'audience from person: away': 0.691
    'audience from person: centre': 0.765
    'centre from person: away': 0.451
    'idle from person: away': 0.694
    'member from away: member': 0.743
    'member from person: away': 0.67
    'member from person: member': 0.783
    'side from away: member': 0.898
    'side from person: away': 0.628
    'side from person: member': 0.755
  speech_change:
    audience starts: 30.6
    audience stops: 0.929
    centre starts: 0.483
    centre stops: 13.9
    idle starts: 3460.0
    idle stops: 0.0881
    member starts: 2.87
    member stops: 4.88
    side starts: 73.4
    side stops: 0.666
  speech_share:
    audience: 0.0137
    centre: 0.972
    idle: 0.00105
    member: 0.506
    side: 0.0213
