# One process, on all of the CPU's cores.
compute_environment: LOCAL_MACHINE
distributed_type: "NO"
use_cpu: true
num_processes: 1
mixed_precision: "no"
