- name: Install from the repositories
  ansible.builtin.package: {name: "{{ condor_hooks_packages }}"}
  when: condor_hooks_package_file == ""

- name: Install from files
  when: condor_hooks_package_file != ""
  vars:
    copies: "{{ condor_hooks_files | map('regex_replace', '^', '/var/cache/') | list }}"
  block:
    - name: Copy the packages
      ansible.builtin.copy: {src: "{{ condor_hooks_package_file | dirname or '.' }}/{{ item }}", dest: /var/cache/, mode: "0644"}
      loop: "{{ condor_hooks_files }}"
    - name: Install the .debs, in one step as they need one another
      ansible.builtin.command:
        argv: "{{ ['apt-get', 'install', '--yes', '--no-install-recommends'] + copies }}"
      environment: {LC_ALL: C, DEBIAN_FRONTEND: noninteractive}
      register: condor_hooks_apt
      changed_when: "'Setting up' in condor_hooks_apt.stdout"
      when: condor_hooks_ending is search('[.]deb$')
    - name: Install the RPMs
      ansible.builtin.dnf: {name: "{{ copies }}", disable_gpg_check: true}
      when: condor_hooks_ending is search('[.]rpm$')

- name: Write the settings
  ansible.builtin.template:
    src: settings.j2
    dest: "{{ condor_hooks_config_dir }}/60-condor-hooks.conf"
    mode: "0644"
  notify: Reconfigure HTCondor

- name: Enable these snippets, and no others
  ansible.builtin.command:
    argv: "{{ ['condor-hooks', 'enable', '--only'] + condor_hooks_snippets }}"
  register: condor_hooks_enabled
  changed_when: "'condor_reconfig' in condor_hooks_enabled.stdout"
  notify: Reconfigure HTCondor

- name: Note that the schedd must read its cron jobs
  ansible.builtin.debug: {msg: Running jobs carry on.}
  when: "'condor_restart' in condor_hooks_enabled.stdout | default('')"
  changed_when: true
  notify: Restart the schedd

- name: Apply the changes
  ansible.builtin.meta: flush_handlers

- name: Run doctor, until the probes have reported
  ansible.builtin.command: condor-hooks doctor
  register: condor_hooks_doctor
  changed_when: false
  failed_when: condor_hooks_doctor.rc > condor_hooks_doctor_allows
  until: condor_hooks_doctor.rc <= condor_hooks_doctor_allows
  retries: 70  # HTCondor 23 tells the collector only every five minutes
  delay: 5
  when: not ansible_check_mode
