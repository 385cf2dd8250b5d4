"""The gRPC server and a module per CSI service: messages in, messages out."""
