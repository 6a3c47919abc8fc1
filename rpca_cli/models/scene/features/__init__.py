"""Pretrained image features, and the robust subspaces that `deep` learns of them."""
