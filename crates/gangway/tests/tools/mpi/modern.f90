! Device buffers through mpi_f08, whose handles are derived types.
use mpi_f08
implicit none
integer :: rank, ranks, i, out(8), in(8), totals(2)
type(mpi_request) :: requests(2)
call mpi_init()
call mpi_comm_rank(mpi_comm_world, rank)
call mpi_comm_size(comm=mpi_comm_world, size=ranks)
totals = rank + 1
!$acc data create(out) copyout(in) copy(totals)
!$acc parallel loop
do i = 1, 8
  out(i) = 10 * rank + i
end do
!$acc host_data use_device(out, in, totals)
call mpi_irecv(in, 8, mpi_integer, modulo(rank - 1, ranks), 0, mpi_comm_world, requests(1))
call mpi_isend(out, 8, mpi_integer, modulo(rank + 1, ranks), 0, mpi_comm_world, requests(2))
call mpi_waitall(2, requests, mpi_statuses_ignore)
call mpi_allreduce(mpi_in_place, totals, 2, mpi_integer, mpi_sum, mpi_comm_world)
!$acc end host_data
!$acc end data
if (any(in /= [(10 * modulo(rank - 1, ranks) + i, i = 1, 8)])) error stop 1
if (any(totals /= ranks * (ranks + 1) / 2) .or. requests(1) /= mpi_request_null) error stop 2
call mpi_finalize()
if (rank == 0) print '(a)', 'ok'
end
