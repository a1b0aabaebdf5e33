! Writes and reads back a section of an array with the system's HDF5 and netCDF.
program files
  use hdf5
  use netcdf
  implicit none
  real(8) :: field(4, 3), back(2, 3)
  integer(hid_t) :: file, space, set
  integer(hsize_t) :: extents(2) = [2, 3]
  integer :: id, axes(2), variable, error, i
  character(8) :: units
  field = reshape([(i, i = 1, 12)], [4, 3])

  call h5open_f(error)
  call h5fcreate_f('field.h5', h5f_acc_trunc_f, file, error)
  call h5screate_simple_f(2, extents, space, error)
  call h5dcreate_f(file, 'field', h5t_native_double, space, set, error)
  call h5dwrite_f(set, h5t_native_double, field(::2, :), extents, error)
  call h5dread_f(set, h5t_native_double, back, extents, error)
  if (error /= 0 .or. any(back /= field(::2, :))) error stop 'hdf5'

  call check(nf90_create('field.nc', nf90_diskless, id))
  call check(nf90_def_dim(id, 'x', 2, axes(1)))
  call check(nf90_def_dim(id, 'y', 3, axes(2)))
  call check(nf90_def_var(id, 'field', nf90_double, axes, variable))
  call check(nf90_put_att(id, variable, 'units', 'kelvin'))
  call check(nf90_enddef(id))
  call check(nf90_put_var(id, variable, field(2::2, :), start=[1, 1]))
  call check(nf90_get_var(id, variable, back))
  call check(nf90_get_att(id, variable, 'units', units))
  if (any(back /= field(2::2, :)) .or. units /= 'kelvin' .or. nf90_strerror(nf90_noerr) /= 'No error') error stop 'netcdf'
  print '(a)', 'ok'
contains
  subroutine check(status)
    integer, intent(in) :: status
    if (status /= nf90_noerr) error stop 'status'
  end subroutine
end program
