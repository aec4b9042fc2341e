"""The one kind of network: an encoder, one hidden layer, and direct links."""
