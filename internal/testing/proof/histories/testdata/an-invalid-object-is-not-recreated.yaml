# The manifest is valid only beside another's field, which a new object would lack.
kind: Widget
events:
- {do: run, object: {spec: {owner: red, serial: red}}}
- {do: update, by: legacy, object: {spec: {owner: blue}}}
- {do: run, object: {spec: {serial: blue}}, flags: [recreate]}
