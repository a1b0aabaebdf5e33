! String temporaries in the code between the loops of `kernels`.
program kernels_strings
  implicit none
  real(8) :: a(50)
  character(8) :: tag
  character :: last
  a = 3
  call apply('UV  ')
  if (any(a /= 4) .or. tag /= 'UV-grid' .or. last /= 'V') error stop 1
contains
  subroutine apply(point)
    character(*), intent(in) :: point
    !$acc kernels copyin(point)
    select case (trim(point))
    case ('UV')
      a(:) = a(:) + 1
    end select
    tag = trim(point) // '-grid'
    associate (short => trim(point))
      last = short(2:2)
    end associate
    !$acc end kernels
  end subroutine
end program
