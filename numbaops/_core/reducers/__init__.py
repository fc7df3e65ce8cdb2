"""The maths of each reduction, written once for every back end."""
