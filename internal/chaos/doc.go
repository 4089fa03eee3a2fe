// Package chaos runs jobs whose true outcome is known through seeded faults, and judges what jobmon,
// Ansible and nohup say of them. It needs Linux. See docs/faults.md.
package chaos
