defaults:
  - /meeting_features@_here_
