"""One file for each family of models; `fitline.workflow.registry` lists them."""
