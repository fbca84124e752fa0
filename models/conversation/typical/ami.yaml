# Mean seconds between changes (`_change`), probabilities, and the spread of each trait between meetings. Written by
# benchmarks/fit_conversation_prior.py from seven meetings of the AMI corpus (manual annotations 1.6.2; Carletta et al.
# 2005; CC BY 4.0).
directed:
  floor_change:
    convergence: 8.32
    divergence: 7.68
    dyad: 3.11
  floor_next:
    'convergence, new speaker: to all': 0.497
    'convergence, new speaker: to last speaker': 0.862
    'convergence: divergence': 0.0658
    'convergence: same speaker': 0.132
    'divergence, new speaker: to all': 0.399
    'dyad, new speaker: to all': 0.314
    'dyad, new speaker: to last speaker': 0.416
    'dyad, reply: to all': 0.331
    'dyad, reply: to last speaker': 0.988
    'dyad, same speaker: to all': 0.764
    'dyad: divergence': 0.0799
    'dyad: reply': 0.643
    'dyad: same speaker': 0.461
  gaze_change:
    addressee at away: 5.75
    addressee at side: 1.1
    addressee at speaker: 2.63
    audience at audience: 1.19
    audience at away: 5.6
    audience at centre: 2.83
    centre at audience: 1.54
    centre at away: 3.73
    idle at away: 18.6
    idle at idle: 1.89
    side at addressee: 1.4
    side at away: 4.91
    side at side: 1.18
    side at speaker: 2.38
    speaker at addressee: 3.14
    speaker at away: 3.83
    speaker at side: 1.31
  gaze_next:
    'addressee from away: speaker': 0.752
    'addressee from person: away': 0.636
    'addressee from person: speaker': 0.834
    'audience from away: centre': 0.789
    'audience from person: away': 0.67
    'audience from person: centre': 0.809
    'centre from person: away': 0.545
    'idle from person: away': 0.789
    'side from away: addressee': 0.665
    'side from away: speaker': 0.672
    'side from person: addressee': 0.735
    'side from person: away': 0.626
    'side from person: speaker': 0.754
    'speaker from away: addressee': 0.666
    'speaker from person: addressee': 0.717
    'speaker from person: away': 0.641
  speech_change:
    addressee starts: 27.4
    addressee stops: 0.447
    audience starts: 47.5
    audience stops: 0.445
    centre starts: 0.77
    centre stops: 14.4
    idle starts: 14100.0
    idle stops: 0.0902
    side starts: 67.3
    side stops: 0.443
    speaker starts: 0.833
    speaker stops: 7.9
  speech_share:
    addressee: 0.0778
    audience: 0.0254
    centre: 0.953
    idle: 0.000117
    side: 0.0272
    speaker: 0.914
traits:
  spread:
    attention_bias: 0.32
    away_bias: 0.31
    dyad_bias: 0.56
two people:
  floor_change:
    convergence: 8.32
    divergence: 7.68
  floor_next:
    'convergence: divergence': 0.0658
  gaze_change:
    audience at away: 5.75
    audience at centre: 2.63
    centre at audience: 3.14
    centre at away: 3.83
    idle at away: 18.6
    idle at idle: 1.89
  speech_change:
    audience starts: 27.4
    audience stops: 0.447
    centre starts: 0.833
    centre stops: 7.9
    idle starts: 14100.0
    idle stops: 0.0902
  speech_share:
    audience: 0.0778
    centre: 0.914
    idle: 0.000117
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
