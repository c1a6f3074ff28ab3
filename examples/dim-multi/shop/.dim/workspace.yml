egress: none
host_ports: [8099] # the deployed payments service
