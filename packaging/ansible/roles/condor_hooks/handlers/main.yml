# Both fail where HTCondor is not running, and it then reads its configuration when it starts.
- name: Reconfigure HTCondor
  ansible.builtin.command: condor_reconfig
  failed_when: false
  changed_when: true

- name: Restart the schedd
  ansible.builtin.command: condor_restart -fast -schedd
  failed_when: false
  changed_when: true
