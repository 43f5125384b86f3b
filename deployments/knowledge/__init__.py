"""An Agent's documents: reading them, indexing them and searching them. See docs/knowledge.md.

In:  `folders` or `crawl` -> `convert` -> `documents` -> `learning` (`passages`, `words`, `embedding`)
Out: `search` -> `ranking`, over an `index` of each knowledge base and of the `notes`

NumPy, the model and the file readers are imported only when they are first used.
"""
