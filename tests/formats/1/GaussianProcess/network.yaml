nodes:
  GaussianProcess:
    type: GaussianProcess
connections: []
ports:
  fit: GaussianProcess.fit
