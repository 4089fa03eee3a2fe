hypervisors:
  pve:
    type: proxmox
    url: https://pve.example:8006
    token_ref: file:pve.token
    ca_file: pve-root-ca.pem

hosts:
  web-2:
    address: ci@192.0.2.12
    groups: [web, lab]
    ssh_config: ssh_config
    sudo_password_ref: env:LAB_SUDO
    ready: ["tcp:443", guest-agent]
    vm: {hypervisor: pve, vmid: 102, node: rack-b}
  web-1:
    groups: [web, lab]
    vm: {hypervisor: pve, vmid: 101}
  dc:
    address: winrms://Administrator@dc.example
    groups: [lab]
    auth: NTLM
    ca_file: lab-ca.pem
    password_ref: file:dc.password
    vm: {type: libvirt, uri: "qemu:///system"}
  box:
    vm: {type: command, command: [./vm-running], domain: Box 1}
  bare:

notifications:
  webhook: https://chat.example/hooks/lab
  desktop: true
