"""From recordings of faces to windows of movement, their strata and their principal component scores."""
