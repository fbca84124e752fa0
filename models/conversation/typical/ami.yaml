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
    addressee: 0.0325
    audience: 0.0278
    centre: 0.87
    idle: 1.81e-05
    side: 0.0263
    speaker: 0.837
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
    audience: 0.0325
    centre: 0.837
    idle: 1.81e-05
undirected:
  floor_change:
    convergence: 4.96
    divergence: 5.9
    dyad: 4.92
  floor_next:
    'convergence, dyad: overlapping': 0.868
    'convergence: convergence': 0.356
    'convergence: divergence': 0.0727
    'divergence: convergence': 0.194
    'dyad, convergence: overlapping': 0.889
    'dyad, dyad: overlapping': 0.905
    'dyad: convergence': 0.715
    'dyad: divergence': 0.117
  gaze_change:
    audience at audience: 1.53
    audience at away: 5.72
    audience at centre: 2.66
    centre at audience: 1.27
    centre at away: 4.06
    idle at away: 19.7
    idle at idle: 2.49
    member at away: 5.02
    member at member: 2.85
    member at side: 1.03
    side at away: 4.17
    side at member: 1.92
    side at side: 1.62
  gaze_next:
    'audience from away: centre': 0.701
    'audience from person: away': 0.705
    'audience from person: centre': 0.73
    'centre from person: away': 0.443
    'idle from person: away': 0.787
    'member from away: member': 0.699
    'member from person: away': 0.659
    'member from person: member': 0.78
    'side from away: member': 0.853
    'side from person: away': 0.641
    'side from person: member': 0.73
  speech_change:
    audience starts: 29.1
    audience stops: 0.844
    centre starts: 0.932
    centre stops: 12.9
    idle starts: 3070.0
    idle stops: 0.092
    member starts: 4.49
    member stops: 3.96
    side starts: 59.0
    side stops: 0.662
  speech_share:
    audience: 0.132
    centre: 0.641
    idle: 2.98e-05
    member: 0.436
    side: 0.0229
