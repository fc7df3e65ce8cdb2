"""Arguments and plans of histograms and searches."""
