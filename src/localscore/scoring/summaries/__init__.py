"""Each probe's scores, reduced to what the metrics need."""
