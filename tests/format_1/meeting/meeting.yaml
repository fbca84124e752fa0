# Simulated from the conversation model.
people: [Aoi, Ben, Chiara, Dev]  # round the table; each is followed by their right-hand neighbour
speech: speech.rttm
heads: heads.csv
labels:  # for scoring only
  gaze: gaze.csv
  addressees: addressees.csv
