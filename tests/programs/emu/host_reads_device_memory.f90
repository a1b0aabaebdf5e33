! A routine that runs on the host is given a device address.
! devices: emu
! expect: run line=8 word=the host reads device memory
! output: `field`
program host_reads_device_memory
  real :: field(1000)
  field = 1
  !$acc data copyin(field)
  !$acc host_data use_device(field)
  call show(field)
  !$acc end host_data
  !$acc end data
end program

subroutine show(values)
  real :: values(1000)
  print *, values(500)
end subroutine
