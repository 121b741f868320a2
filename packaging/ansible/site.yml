# One canary, then a tenth, then the rest. A node that fails doctor stops the rollout.
- name: Roll out condor-hooks
  hosts: all
  become: true
  serial: [1, 10%, 100%]
  max_fail_percentage: 0
  roles: [condor_hooks]
