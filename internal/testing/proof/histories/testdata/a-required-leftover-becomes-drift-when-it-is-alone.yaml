kind: Widget
events:
- {do: run, object: {spec: {owner: red}}}
- {do: update, by: kubectl-edit, object: {spec: {source: {git: {repo: red}}}}}
- {do: drop, by: kubectl-edit}
- {do: update, by: legacy, object: {spec: {source: {git: {branch: red}}}}}
- {do: run, object: {spec: {owner: blue}}}
- {do: remove, by: legacy, path: .spec.source.git.branch}
- {do: run, object: {spec: {owner: blue}}}
