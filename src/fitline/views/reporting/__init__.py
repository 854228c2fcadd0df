"""The parts of the report that `fitline.views.report` puts together."""
