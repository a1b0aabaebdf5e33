C A backslash is one character, in a literal and in a Hollerith constant, in a file with directives.
      program slash
      character*8 line
      integer n
C$acc serial copyout(n)
      n = len('a\b\\') + len("\")
C$acc end serial
      write (line, 10)
   10 format (4ha\n\,'\')
      if (n .ne. 6) error stop 1
      if (line .ne. 'a' // char(92) // 'n' // char(92) // char(92))
     &  error stop 2
      end
