version: 1

permissions:
  examples.use: Use the example tools

tools:
  - name: current_time
    description: Tell the current date and time in UTC.
    permission: examples.use
    annotations: { read_only: true }
    command:
      program: date
      args: [-u, "+%Y-%m-%dT%H:%M:%SZ"]

  - name: greet
    description: Greet somebody by name.
    permission: examples.use
    annotations: { read_only: true }
    input_schema:
      type: object
      properties:
        name: { type: string, description: Whom to greet., default: world }
    record: [name] # the audit trail keeps no other argument
    command:
      # No shell is involved: one element is one argument, whatever the value holds.
      program: echo
      args: ["Hello, {name}!"]
