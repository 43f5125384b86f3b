"""A Deployment's chat rules: folding, showing, explaining, importing and exporting them."""
