# Mean seconds between changes (`_change`) and probabilities, written by benchmarks/fit_conversation_prior.py from
# seven meetings of the AMI corpus (manual annotations 1.6.2; Carletta et al. 2005; CC BY 4.0).
directed:
  floor_change:
    convergence: 10.0
    divergence: 4.2
    dyad: 2.8
  floor_next:
    'convergence, new speaker: to all': 0.456
    'convergence, new speaker: to last speaker': 0.86
    'convergence: divergence': 0.216
    'convergence: same speaker': 0.0967
    'divergence, new speaker: to all': 0.469
    'dyad, new speaker: to all': 0.363
    'dyad, new speaker: to last speaker': 0.49
    'dyad, reply: to all': 0.277
    'dyad, reply: to last speaker': 0.963
    'dyad, same speaker: to all': 0.828
    'dyad: divergence': 0.193
    'dyad: reply': 0.77
    'dyad: same speaker': 0.198
  gaze_change:
    addressee at away: 4.44
    addressee at side: 0.854
    addressee at speaker: 3.18
    audience at audience: 0.961
    audience at away: 5.5
    audience at centre: 3.01
    centre at audience: 1.41
    centre at away: 3.47
    idle at away: 19.1
    idle at idle: 2.16
    side at addressee: 1.48
    side at away: 4.58
    side at side: 0.991
    side at speaker: 2.25
    speaker at addressee: 3.63
    speaker at away: 3.46
    speaker at side: 0.845
  gaze_next:
    'addressee from away: speaker': 0.824
    'addressee from person: away': 0.655
    'addressee from person: speaker': 0.878
    'audience from away: centre': 0.842
    'audience from person: away': 0.692
    'audience from person: centre': 0.855
    'centre from person: away': 0.532
    'idle from person: away': 0.745
    'side from away: addressee': 0.82
    'side from away: speaker': 0.665
    'side from person: addressee': 0.817
    'side from person: away': 0.578
    'side from person: speaker': 0.803
    'speaker from away: addressee': 0.802
    'speaker from person: addressee': 0.817
    'speaker from person: away': 0.695
  speech_change:
    addressee starts: 18.9
    addressee stops: 0.548
    audience starts: 54.5
    audience stops: 0.64
    centre starts: 0.72
    centre stops: 19.0
    idle starts: 2370.0
    idle stops: 0.0928
    side starts: 62.9
    side stops: 0.698
    speaker starts: 0.641
    speaker stops: 16.4
  speech_share:
    addressee: 0.0778
    audience: 0.0254
    centre: 0.953
    idle: 0.000117
    side: 0.0272
    speaker: 0.914
undirected:
  floor_change:
    convergence: 10.1
    divergence: 4.46
    dyad: 5.61
  floor_next:
    'convergence, dyad: overlapping': 0.853
    'convergence: convergence': 0.402
    'convergence: divergence': 0.262
    'divergence: convergence': 0.43
    'dyad, convergence: overlapping': 0.859
    'dyad, dyad: overlapping': 0.926
    'dyad: convergence': 0.672
    'dyad: divergence': 0.258
  gaze_change:
    audience at audience: 0.993
    audience at away: 5.72
    audience at centre: 2.96
    centre at audience: 1.31
    centre at away: 3.57
    idle at away: 18.2
    idle at idle: 2.3
    member at away: 3.77
    member at member: 3.45
    member at side: 0.84
    side at away: 4.43
    side at member: 1.88
    side at side: 0.987
  gaze_next:
    'audience from away: centre': 0.839
    'audience from person: away': 0.702
    'audience from person: centre': 0.849
    'centre from person: away': 0.515
    'idle from person: away': 0.732
    'member from away: member': 0.835
    'member from person: away': 0.678
    'member from person: member': 0.868
    'side from away: member': 0.936
    'side from person: away': 0.587
    'side from person: member': 0.826
  speech_change:
    audience starts: 51.2
    audience stops: 0.701
    centre starts: 0.733
    centre stops: 17.2
    idle starts: 1450.0
    idle stops: 0.0958
    member starts: 3.6
    member stops: 3.97
    side starts: 72.6
    side stops: 0.658
  speech_share:
    audience: 0.0248
    centre: 0.941
    idle: 0.000172
    member: 0.474
    side: 0.0183
