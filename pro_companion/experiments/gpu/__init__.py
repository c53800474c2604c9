"""``python -m pro_companion gpu``: all that needs a GPU. See :doc:`/book/running`."""
