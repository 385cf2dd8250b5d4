"""The services on the controller's socket, a module for each group of RPCs."""
