"""Scaling, graphs, label spreading and the blend, for one shard. No files and no MPI."""
