module fields
  implicit none
  type :: storage
    integer, allocatable :: ids(:)
  end type
  type, extends(storage) :: tagged
    integer, allocatable :: tags(:)
  end type
  type, extends(storage) :: field
    integer :: used = 0
    real(8), pointer :: v(:) => null()
  end type
  !$omp declare mapper(field :: f) map(f, f%ids, f%v(1:f%used))
end module
