# On each node, set --machine_rank and --main_process_ip. The recipe's --output_dir and --cache_dir must be on a shared disk.
compute_environment: LOCAL_MACHINE
distributed_type: MULTI_GPU
num_machines: 2
num_processes: 16
machine_rank: 0
main_process_ip: 127.0.0.1
main_process_port: 29500
rdzv_backend: static
same_network: true
mixed_precision: bf16
