# Upgrades nodes to the offline folder that this file is in. Run it on the broker's machine:
#
#   ansible-playbook -i broker/inventory.yaml FOLDER/deploy/upgrade.yml [--limit ID,...] [-e rollback=true]

- name: Leave out the nodes that are away
  hosts: nodes
  gather_facts: false
  tasks:
    - name: Reach the node
      ansible.builtin.raw: "true"
      changed_when: false

    # Otherwise a node that is away could be the first batch, and five would take an untried release.
    - name: Count it in
      ansible.builtin.group_by:
        key: reached
      changed_when: false

- name: Upgrade one node and then five at a time, and stop at the first failure
  hosts: reached
  gather_facts: false
  become: true
  serial: [1, 5]
  max_fail_percentage: 0
  vars:
    rollback: false
    package: /opt/forest-edge-package
  # `raw` sends only its command, where every other module would send 100 kB of Python over the link.
  tasks:
    - name: Start from the folder that came on the card
      ansible.builtin.raw: >-
        [ -d {{ package }} ] || for wheels in /boot/firmware/*/wheels; do
        [ ! -d "$wheels" ] || cp -RT "$wheels/.." {{ package }}; done
      changed_when: false

    - name: Send what differs
      when: not rollback | bool
      delegate_to: localhost
      become: false
      vars:
        node: "{{ hostvars[inventory_hostname] }}"
      ansible.builtin.command:
        argv:
          - rsync
          - --recursive
          - --checksum
          - --fuzzy
          - --delete-after
          - --partial
          - --stats
          - --timeout=120
          - --rsync-path=sudo rsync
          - "{{ playbook_dir | dirname }}/"
          - "{{ node.ansible_user }}@[{{ node.ansible_host }}]:{{ package }}/"
      register: sent
      until: sent.rc == 0
      retries: 10
      changed_when: true

    - name: Install, as a unit of its own that outlasts a dropped link
      ansible.builtin.raw: >-
        systemd-run --quiet --wait --collect --unit=forest-edge-upgrade
        bash {{ package }}/deploy/install.sh {{ '--rollback' if rollback | bool else '' }}
        || { journalctl -o cat -n 30 -u forest-edge-upgrade; false; }
