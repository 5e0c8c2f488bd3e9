# These checks call fixture tools that only the suite's own example server has.
server:
  - server-stateless:sep-2575-server-rejects-undeclared-capability
  - server-stateless:sep-2575-missing-capability-http-400
  - server-stateless:sep-2575-server-sends-tools-list-changed-on-subscription
  - server-stateless:sep-2575-server-sends-prompts-list-changed-on-subscription
